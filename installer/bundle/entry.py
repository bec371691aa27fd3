"""What the bundle runs."""

import multiprocessing

from dubito_app.cli.main import main

if __name__ == "__main__":
    multiprocessing.freeze_support()
    main()
