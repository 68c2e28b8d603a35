//! `histogram_quantile` over classic buckets.

use promql_parser::{label::BUCKET_LABEL, parser::LabelModifier};

use super::{
    aggregate::beyond_range,
    vector::{Row, grouped},
};

struct Bucket {
    upper: f64,
    count: f64,
}

pub(super) fn quantiles(rows: Vec<Row>, ranks: &[f64]) -> Vec<Row> {
    let histograms = grouped(rows, &LabelModifier::exclude(vec![BUCKET_LABEL]));
    let of_histogram = |(labels, rows): (_, Vec<Row>)| {
        let upper = |row: &Row| row.labels.get(BUCKET_LABEL)?.parse::<f64>().ok();
        let mut bounded: Vec<_> = rows.iter().filter_map(|row| Some((upper(row)?, row))).collect();
        bounded.sort_by(|a, b| a.0.total_cmp(&b.0));
        let at = |(step, rank): (usize, &f64)| {
            let bucket =
                |&(upper, row): &(f64, &Row)| Some(Bucket { upper, count: row.values[step]? });
            let buckets: Vec<_> = bounded.iter().filter_map(bucket).collect();
            (!buckets.is_empty()).then(|| {
                beyond_range(*rank).or_else(|| quantile(buckets, *rank)).unwrap_or(f64::NAN)
            })
        };
        Row { labels, values: ranks.iter().enumerate().map(at).collect() }
    };
    histograms.into_iter().map(of_histogram).collect()
}

fn quantile(mut buckets: Vec<Bucket>, rank: f64) -> Option<f64> {
    // `1` and `1.0` are one bound.
    buckets.dedup_by(|next, kept| {
        let same = next.upper == kept.upper;
        kept.count += if same { next.count } else { 0.0 };
        same
    });
    // Counts never fall, and a rise that is only rounding is none.
    for index in 1..buckets.len() {
        let (below, count) = (buckets[index - 1].count, buckets[index].count);
        if count - below < 1e-12 * (count + below).abs() {
            buckets[index].count = below;
        }
    }
    let (all, finite) = buckets.split_last()?;
    if all.upper != f64::INFINITY || all.count == 0.0 {
        return None;
    }
    let wanted = rank * all.count;
    let Some(index) = finite.iter().position(|bucket| bucket.count >= wanted) else {
        return Some(finite.last()?.upper);
    };
    let bucket = &finite[index];
    let below = match finite[..index].last() {
        Some(below) => below,
        None if bucket.upper <= 0.0 => return Some(bucket.upper),
        None => &Bucket { upper: 0.0, count: 0.0 },
    };
    let share = (wanted - below.count) / (bucket.count - below.count);
    Some(below.upper + (bucket.upper - below.upper) * share)
}
