import sys

from coldlap.cli.main import main

sys.exit(main())
