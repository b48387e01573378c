"""An audit's figures. Each draws on the axes that it is given, for `plot` and for the page alike."""
