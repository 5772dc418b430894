from delune.cli.main import main

main()
