import sys

from inherited_learned.cli.main import main

sys.exit(main())
