"""What the installer knows of HTCondor. The steps that use it are `steps/htcondor_*.py`.

host        where its files are on a host, and the commands for its master
dialect     Roost's settings and presets, as HTCondor must be told them
trust       who may do what, and the tokens that prove it
history     a built-in queue's finished jobs, as a history file
"""
