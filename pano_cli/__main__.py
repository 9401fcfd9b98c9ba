from pano_cli.commands.app import run

run()
