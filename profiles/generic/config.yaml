executor: cluster-generic
jobs: 100
cores: 800  # in all; a job asks for at most 8
local-cores: 1
retries: 2  # each with twice the memory and three times the time
latency-wait: 60

# Keep the two lines for your scheduler. `runtime` is in minutes, and `mem_mb` is for the whole job.
# PBS Professional and OpenPBS:
cluster-generic-submit-cmd: qsub -V -j oe -l select=1:ncpus={threads}:mem={resources.mem_mb}mb -l walltime=$(({resources.runtime}*60))
cluster-generic-cancel-cmd: qdel
# SGE (the name of the parallel environment varies by site):
# cluster-generic-submit-cmd: qsub -terse -V -cwd -j y -pe smp {threads} -l h_vmem=$(({resources.mem_mb}/{threads}))M -l h_rt=$(({resources.runtime}*60))
# cluster-generic-cancel-cmd: qdel
# LSF:
# cluster-generic-submit-cmd: bsub -n {threads} -W {resources.runtime} -R "span[hosts=1] rusage[mem={resources.mem_mb}MB]" -M {resources.mem_mb}MB
