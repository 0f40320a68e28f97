from featrec.cli import main

main()
