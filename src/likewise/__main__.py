from likewise.cli import main

main(prog_name="likewise")
