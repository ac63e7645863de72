import sys

from mpiclope.cli.main import main

sys.exit(main())
