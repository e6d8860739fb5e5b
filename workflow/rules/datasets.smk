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
        stamp=lambda wildcards: products.dataset_stamp(wildcards.name),
        about_nodes=lambda wildcards: products.datasets[wildcards.name].node_files,
    output:
        # With update(), a fit that fails leaves the earlier one, which Snakemake would delete.
        [update(f"results/datasets/{{name}}/{file}") for file in DATASET_FILES],
        # Restored files look fresh, so only this one shows that the job succeeded.
        receipt=touch("results/work/datasets/{name}.fitted"),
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
        options=lambda wildcards: products.datasets[wildcards.name].model_dump_json(),
    priority: 1  # it has most to compile, and meanwhile the other jobs compile other kernels
    conda:
        ENVIRONMENT
    threads: threads_for(dataset_cost)
    resources:
        mem_mb=memory_for(dataset_cost),
        runtime=minutes_for(dataset_cost),
    script:
        "../scripts/dataset.py"
