from fityard.cli.main import main

main()
