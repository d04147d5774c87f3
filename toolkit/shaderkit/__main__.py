from shaderkit.cli import main

main(prog_name="shaderkit")
