"""What coldlap keeps: the database and the files."""
