//! The same browser work through each server, in turns. Every step's effect is checked.

use std::path::{Path, PathBuf};

use super::{
    ROWS,
    driver::{Driver, Product},
    median, timed,
};
use crate::Result;

const ROUNDS: usize = 5;
const REPEATS: usize = 5;
const STEPS: [&str; 8] = [
    "start to first snapshot",
    "navigate",
    "fill",
    "click",
    "small snapshot",
    "login in six steps",
    "snapshot of 2,000 rows",
    "its size in KB",
];

pub async fn run(peers: Option<PathBuf>) -> Result<()> {
    let origin = super::site(axum::Router::new()).await?;
    let all = [
        Product::Sakshi,
        Product::Playwright,
        Product::DevTools,
        Product::AgentBrowser,
    ];
    let mut figures: Vec<_> = all
        .into_iter()
        .take(if peers.is_some() { all.len() } else { 1 })
        .map(|product| (product, <[Vec<f64>; 8]>::default()))
        .collect();
    for _ in 0..ROUNDS {
        for (product, samples) in &mut figures {
            round(
                *product,
                peers.as_deref().unwrap_or(Path::new(".")),
                &origin,
                samples,
            )
            .await?;
        }
    }
    let names: String = figures
        .iter()
        .map(|(product, _)| format!("{:>14}", format!("{product:?}")))
        .collect();
    println!("{:<24}{names}  over the best peer", "medians, in ms");
    for (index, step) in STEPS.iter().enumerate() {
        let medians: Vec<f64> = figures
            .iter()
            .map(|(_, samples)| median(&samples[index]))
            .collect();
        let ratio = medians[1..]
            .iter()
            .copied()
            .reduce(f64::min)
            .map(|best| format!("{:>9.2}", medians[0] / best));
        println!(
            "{step:<24}{}{}",
            medians
                .iter()
                .map(|median| format!("{median:>14.1}"))
                .collect::<String>(),
            ratio.unwrap_or_default()
        );
    }
    Ok(())
}

async fn round(
    product: Product,
    peers: &Path,
    origin: &str,
    samples: &mut [Vec<f64>; 8],
) -> Result<()> {
    let [start, navigate, fill, click, snapshot, login, table, size] = samples;
    let holds = |text: &str, wanted: &str, times| {
        if text.matches(wanted).count() >= times {
            Ok(())
        } else {
            Err(format!("{product:?} does not show {wanted}"))
        }
    };
    let driver = timed(start, async {
        let driver = Driver::start(product, peers, &[]).await?;
        driver.open(&format!("{origin}/echo")).await?;
        Driver::find(&driver.snapshot().await?, "Show").map(|_| driver)
    })
    .await?;
    for repeat in 0..REPEATS {
        timed(navigate, driver.open(&format!("{origin}/echo?{repeat}"))).await?;
        let (page, message) = (driver.snapshot().await?, format!("message-{repeat}"));
        timed(
            fill,
            driver.fill(&Driver::find(&page, "Message")?, &message),
        )
        .await?;
        timed(click, driver.click(&Driver::find(&page, "Show")?)).await?;
        holds(&timed(snapshot, driver.snapshot()).await?, &message, 2)?;
        timed(login, async {
            driver.open(&format!("{origin}/login")).await?;
            let page = driver.snapshot().await?;
            driver
                .fill(&Driver::find(&page, "Account")?, "clerk")
                .await?;
            driver
                .fill(&Driver::find(&page, "Key")?, "only-a-benchmark")
                .await?;
            driver.click(&Driver::find(&page, "Enter")?).await?;
            // Some servers answer a click before its page has arrived.
            for _ in 0..200 {
                if driver
                    .snapshot()
                    .await
                    .is_ok_and(|page| page.contains("Welcome"))
                {
                    return Ok(());
                }
            }
            Err(format!("{product:?} did not log in").into())
        })
        .await?;
    }
    driver.open(&format!("{origin}/table")).await?;
    let whole = timed(table, driver.snapshot()).await?;
    holds(&whole, &format!("Recall {}", ROWS - 1), 1)?;
    size.push(whole.len() as f64 / 1000.0);
    driver.close().await
}
