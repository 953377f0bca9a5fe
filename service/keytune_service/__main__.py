from keytune_service.cli.entry import main

main()
