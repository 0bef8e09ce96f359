from kubexpu.cli.main import main

main()
