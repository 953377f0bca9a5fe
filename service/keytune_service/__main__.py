from keytune_service.cli.main import app

app(prog_name="keytune")
