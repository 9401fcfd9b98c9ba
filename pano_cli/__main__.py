from pano_cli.commands.app import main

main()
