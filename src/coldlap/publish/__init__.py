"""What leaves coldlap: v3 records, Markdown and notifications."""
