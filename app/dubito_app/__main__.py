from dubito_app.cli.main import main

main()
