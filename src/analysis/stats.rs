//! The few statistics that every detector shares.

/// The element below which this share of the values lie. It is always one of the values, so a
/// reader can find it in the evidence. Zero for no values.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let place = ((values.len() - 1) as f64 * share) as usize;
    *values.to_vec().select_nth_unstable_by(place, f64::total_cmp).1
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// 0 up to `low`, 1 from `high`, and a straight line between.
pub fn ramp(value: f64, low: f64, high: f64) -> f64 {
    ((value - low) / (high - low)).clamp(0.0, 1.0)
}

/// The item with the highest score, the first of equals.
pub fn best<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by(|a, b| score(b).total_cmp(&score(a)))
}

/// How sure we are of a change that chance would give once in e^`surprise` tries. A sweep makes
/// hundreds of tries, so a few nats mean nothing.
pub fn confidence(surprise: f64) -> f64 {
    ramp(surprise, 4.0, 12.0)
}
