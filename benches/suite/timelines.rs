//! Draws what follows the loss of a node, with a guard and without.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use plotters::prelude::*;

const MAY_RUN: RGBColor = RGBColor(225, 170, 60);
const NEW_POD: RGBColor = RGBColor(70, 150, 90);

pub struct Timeline {
    pub name: String,
    /// `None` if nothing stops the old app.
    pub dead: Option<Duration>,
    pub bound: Duration,
}

pub fn draw(path: &Path, lines: &[Timeline]) -> Result<(), Box<dyn Error>> {
    let end = lines.iter().map(|it| it.bound.as_secs_f64()).fold(0.0, f64::max) * 1.2;
    let area = SVGBackend::new(path, (760, 280)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(40)
        .build_cartesian_2d(0.0..end, 0.0..lines.len() as f64)?;
    (chart.configure_mesh().disable_mesh().disable_y_axis())
        .label_style(("sans-serif", 15))
        .x_desc("seconds since the node was cut off")
        .x_label_formatter(&|seconds| format!("{seconds}"))
        .draw()?;
    for (row, Timeline { name, dead, bound }) in lines.iter().rev().enumerate() {
        let (row, bound, dead) = (row as f64, bound.as_secs_f64(), dead.map(|it| it.as_secs_f64()));
        let text = |text: String, at, size| Text::new(text, at, ("sans-serif", size));
        let old = dead.map_or("The old app may run on, for good".to_owned(), |it| {
            format!("The old app is dead after {it:.0} s")
        });
        let new = format!("The next pod has a node after {bound:.0} s");
        // Beside each bar if there is room, and else inside or before it.
        let (old_at, new_at) = match dead {
            Some(dead) => (dead + end / 100.0, bound + end / 100.0),
            None => (end / 100.0, bound - end * 0.37),
        };
        chart.draw_series([
            Rectangle::new(
                [(0.0, row + 0.45), (dead.unwrap_or(end), row + 0.68)],
                MAY_RUN.filled(),
            ),
            Rectangle::new([(bound, row + 0.18), (end, row + 0.41)], NEW_POD.mix(0.6).filled()),
        ])?;
        chart.draw_series([
            text(name.clone(), (0.0, row + 0.9), 20),
            text(old, (old_at, row + 0.62), 17),
            text(new, (new_at, row + 0.35), 17),
        ])?;
    }
    Ok(area.present()?)
}
