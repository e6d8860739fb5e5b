from pipeline.cli import main

main(prog_name="ising-select")
