#!/bin/sh
#SBATCH --job-name=shakedown
#SBATCH --array=1-4
#SBATCH --requeue
#SBATCH --open-mode=append

# One shard for each task. Its arguments are those of `shakedown fuzz`. Status 1 only says that there are findings.
shakedown fuzz --shard auto --jobs "${SLURM_CPUS_PER_TASK:-1}" --require-sandbox "$@" || test $? = 1
