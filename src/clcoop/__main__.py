"""``python -m clcoop``."""

from clcoop.cli.main import main

raise SystemExit(main())
