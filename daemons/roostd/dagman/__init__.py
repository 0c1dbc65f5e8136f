"""The runner of a workflow. Like DAGMan, it is a scheduler-universe job that submits the nodes' jobs."""
