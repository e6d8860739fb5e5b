import sys
from pathlib import Path

import pipeline
from pipeline.errors import IsingError
from pipeline.study import costs
from pipeline.study.config import load_study
from pipeline.study.targets import Targets, machine_memory_mb
from pipeline.study.stamps import STAMP, retire_others
from pipeline.study.store import FIT, SAMPLE, STORING_RULES, THEORY, WORK, forget

ENVIRONMENT = "../envs/environment.yaml"

# A file given with --configfile replaces config.yaml, and is not merged into it.
try:
    study = load_study(
        workflow.overwrite_configfiles or ["config.yaml"], workflow.config_settings.config
    )
    targets = Targets(study)
    if not workflow.remote_exec:
        targets.require_affordable(on_this_machine=False)
except IsingError as error:
    sys.exit(f"Error: {error}")

# A job in a conda environment imports the package from this folder.
config = {"package_parent": str(Path(pipeline.__file__).parents[1])}


onstart:
    try:
        targets.require_affordable(on_this_machine=workflow.local_exec)
    except IsingError as error:
        sys.exit(f"Error: {error}")
    if workflow.local_exec and "mem_mb" not in workflow.global_resources:
        workflow.register_resource("mem_mb", machine_memory_mb())  # large jobs take turns
    retire_others(targets.stamps())
    for name in STORING_RULES:
        if workflow.dag_settings.forceall or name in workflow.dag_settings.forcerun:
            forget(name)


wildcard_constraints:
    name="[^/.]+",


def job_of(pattern):
    return lambda wildcards: targets.layout.job_at(pattern.format_map(dict(wildcards.items())))


def batch_of(pattern):
    return lambda wildcards: job_of(pattern)(wildcards).batch.model_dump_json()


def cost_of(pattern):
    return lambda wildcards: job_of(pattern)(wildcards).cost


def log_for(pattern):
    return pattern.partition(".")[0].replace(WORK, "results/logs") + ".log"


def dataset_cost(wildcards):
    return costs.dataset_cost(targets.datasets[wildcards.name])


# In the next three functions, `cost` maps a job's wildcards to its Cost.
def threads_for(cost):
    return lambda wildcards: cost(wildcards).threads


def memory_for(cost):
    return lambda wildcards, threads, attempt: cost(wildcards).megabytes(threads, attempt)


def minutes_for(cost):
    return lambda wildcards, threads, attempt: cost(wildcards).minutes(threads, attempt)
