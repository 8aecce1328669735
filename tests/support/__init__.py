"""What many tests share: the command line, labs, and real servers on loopback."""
