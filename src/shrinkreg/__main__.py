from shrinkreg.cli import main

main()
