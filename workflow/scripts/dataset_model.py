from job import running

with running(snakemake):
    from pathlib import Path

    from pipeline.reports.dataset_job import complete_dataset

    cautions = complete_dataset(Path(snakemake.input.handover), Path(snakemake.params.folder))
    Path(snakemake.log[0]).write_text("\n".join(cautions), "utf-8")
    for caution in cautions:
        print(f"Warning, data set {snakemake.wildcards.name}: {caution}")
