"""The words of coldlap as frozen models, and its errors. No I/O."""
