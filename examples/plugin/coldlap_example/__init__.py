"""An example of each thing that a package can add to coldlap."""
