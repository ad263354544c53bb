//! The analyzer's stages on a generated history: `cargo bench --bench analyzer`.

#[path = "support/history.rs"]
mod generated;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use pgtwice::internals::cache::Cache;
use pgtwice::internals::fix::{self, Style};
use pgtwice::internals::project::{Migration, Project};
use pgtwice::internals::rules::{self, history};
use pgtwice::internals::sql::{self, Script, SourceFile};

const SIZES: [usize; 2] = [400, 4000];

fn migration(number: usize) -> Migration {
    let file = SourceFile::new(format!("{number}_change.sql"), generated::migration(number));
    let queries = std::iter::once(0..file.text.len()).collect();
    Migration { file: file.name.clone(), committed: false, script: Script::whole(&file), queries, in_transaction: true }
}

fn stages(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("analyzer");
    group.sample_size(10);
    for size in SIZES {
        let migrations = (0..size).map(migration).collect();
        let project = Project { migrations, history_known: true, ..Project::default() };
        let (all, cache): (Vec<usize>, _) = ((0..size).collect(), Cache::disabled());
        let texts = || project.migrations.iter().map(|migration| migration.script.text());
        group.throughput(Throughput::Elements(size as u64));
        let mut stage = |name: &str, work: &(dyn Fn() -> usize + Sync)| {
            group.bench_function(BenchmarkId::new(name, size), |bencher| bencher.iter(|| sql::on_deep_stack(work)));
        };
        stage("parse", &|| texts().filter_map(|text| sql::parse(text).ok()).count());
        stage("model", &|| history::model_before(&project, size - 1, &cache).all().count());
        stage("rules", &|| rules::analyze(&project, &all, &cache).len());
        stage("fix", &|| fix::rewrite(&project, size - 1, Style::Guard, &cache).suggestions.len());
    }
    group.finish();
}

criterion_group!(benches, stages);
criterion_main!(benches);
