DATASET_FILES = [
    "edges.csv",
    "edges.parquet",
    "nodes.csv",
    "nodes.parquet",
    "network.graphml",
    "network.pdf",
    "network.svg",
    "layout.csv",
    "fit.json",
    ".ising-select.json",
]


rule fit_dataset:
    input:
        stamp=lambda wildcards: targets.dataset_stamp(wildcards.name),
        about_nodes=lambda wildcards: targets.datasets[wildcards.name].node_files,
    output:
        # With update(), a failed fit leaves the earlier files, which Snakemake would delete.
        [update(f"results/datasets/{{name}}/{file}") for file in DATASET_FILES],
        # Restored files look up to date, so only this one shows that the job succeeded.
        receipt=touch("results/work/datasets/{name}.fitted"),
        handover=temp("results/work/datasets/{name}.pickle"),
        picture=report(
            update("results/datasets/{name}/network.png"),
            caption="../report/network.rst",
            category="Data sets",
            labels={"data set": "{name}", "shows": "network"},
        ),
        page=report(
            update("results/datasets/{name}/report.html"),
            caption="../report/dataset.rst",
            category="Data sets",
            labels={"data set": "{name}", "shows": "report"},
        ),
    log:
        "results/logs/datasets/{name}.log",
    params:
        options=lambda wildcards: targets.datasets[wildcards.name].model_dump_json(),
    priority: 1  # it compiles the most, so start it while other jobs compile other kernels
    conda:
        ENVIRONMENT
    threads: threads_for(dataset_cost)
    resources:
        mem_mb=memory_for(dataset_cost),
        runtime=minutes_for(dataset_cost),
    script:
        "../scripts/dataset.py"


# The folder's files are not outputs of this rule, so they stay if it fails or is interrupted.
rule check_dataset:
    input:
        handover=rules.fit_dataset.output.handover,
    output:
        touch("results/work/datasets/{name}.checked"),
    log:
        "results/logs/datasets/{name}.check.log",
    params:
        folder=lambda wildcards: f"results/datasets/{wildcards.name}",
    conda:
        ENVIRONMENT
    threads: threads_for(dataset_cost)
    resources:
        mem_mb=memory_for(dataset_cost),
        runtime=minutes_for(dataset_cost),
    script:
        "../scripts/dataset_model.py"


DATASET_RESULTS = [
    *(file for file in rules.fit_dataset.output if file != rules.fit_dataset.output.handover),
    *rules.check_dataset.output,
]
