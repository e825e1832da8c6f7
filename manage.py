#!/usr/bin/env python3
"""The `ringside` command, for a checkout."""

import sys

from dashboard.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
