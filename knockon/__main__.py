from knockon.cli import main

main()
