defaults:
  - _self_
  - task: social
  - search: fast
  - optional recipe@search: ${task}_${search}
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none

generations: 1000       # each task sets its own default
seed: 0
init: null              # a genome file or run folder to fill the first population from
init_generation: null   # takes that run's champion from the nearest logged generation, in place of its last
replicates: 1           # how many seeds, from `seed` up, evolve in this job

# These change how a run is carried out, never its result.
log_every: 100          # generations between rows of metrics.csv
checkpoint_seconds: 30
analysis: true          # false only scores the champion; evorep analyze makes the analysis and figures later
devices: null           # how many cores or GPUs to use; null picks
batch: null             # replicates that one device evolves at once; null picks
distributed: null       # {coordinator: "host:port", processes: 2, process: 0}, or {} to ask the cluster
objective: null         # the key of summary.json that a job returns to a sweeper; null for the task's own

hydra:
  output_subdir: null   # config.yaml is the record; Hydra's own would overwrite a run's before any check
  job:
    name: evorep
    chdir: false
  run:
    dir: outputs/${evorep.fresh_name:}
  sweep:
    dir: outputs/${evorep.fresh_name:}
  callbacks:
    evorep:
      _target_: evorep.cli.hydra_adapter.Watcher
  help:
    app_name: evorep run
