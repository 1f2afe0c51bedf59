"""Run the command line as ``python -m tefd_bayes``."""

from tefd_bayes.cli import main

if __name__ == "__main__":
    main()
