import sys

from kvsort._cli.command import main

if __name__ == "__main__":
    sys.exit(main())
