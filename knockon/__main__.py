from knockon.cli.app import main

main()
