"""What `$(Node)` stands for until a parallel job's nodes are numbered. The spelling is HTCondor's."""

NODE_PLACEHOLDER = "#pArAlLeLnOdE#"
