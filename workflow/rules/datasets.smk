rule fit_dataset:
    input:
        stamp=lambda wildcards: products.stamp("datasets", wildcards.name),
    output:
        multiext("results/datasets/{name}/edges", ".csv", ".parquet"),
        multiext("results/datasets/{name}/nodes", ".csv", ".parquet"),
        "results/datasets/{name}/network.graphml",
        picture=report(
            "results/datasets/{name}/network.png",
            caption="../report/network.rst",
            category="Data sets",
            labels={"data set": "{name}", "shows": "network"},
        ),
        page=report(
            "results/datasets/{name}/report.html",
            caption="../report/dataset.rst",
            category="Data sets",
            labels={"data set": "{name}", "shows": "report"},
        ),
    log:
        "results/logs/datasets/{name}.log",
    params:
        options=lambda wildcards: products.datasets[wildcards.name].model_dump_json(),
    conda:
        ENVIRONMENT
    threads: threads_for(dataset_cost)
    resources:
        mem_mb=memory_for(dataset_cost),
        runtime=minutes_for(dataset_cost),
    script:
        "../scripts/dataset.py"
