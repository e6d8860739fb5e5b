from job import running

with running(snakemake):
    from pathlib import Path

    from pipeline.reports.dataset_job import write_dataset
    from pipeline.specs.options import FitOptions

    options = FitOptions.model_validate_json(snakemake.params.options)
    folder = Path(snakemake.output.page).parent
    notes, cautions = write_dataset(options, folder, Path(snakemake.output.handover))
    Path(snakemake.log[0]).write_text("\n".join(notes), "utf-8")
    for caution in cautions:
        print(f"Warning, data set {snakemake.wildcards.name}: {caution}")
