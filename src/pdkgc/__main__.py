"""`python -m pdkgc`, which is also how torchrun starts it."""

from pdkgc.cli import main

main()
