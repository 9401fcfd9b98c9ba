"""The shipped networks and their recipes, installed as `pano_cli.models`."""
