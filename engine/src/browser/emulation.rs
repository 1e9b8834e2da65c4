//! The device that a context poses as.

use sakshi_journal::command::Emulate;
use serde_json::{Value, json};

use super::{Browser, cdp::Session};

impl Browser {
    /// The calls that give a page, a frame or a worker these settings. One that is absent is undone.
    pub fn emulation_calls(&self, device: &Emulate, is_page: bool) -> Vec<(&'static str, Value)> {
        let scheme = device
            .color_scheme
            .map(|scheme| scheme.to_string())
            .unwrap_or_default();
        let mut agent = json!({"userAgent": device.user_agent.as_deref().unwrap_or_default()});
        if let Some(locale) = &device.locale {
            agent = json!({"userAgent": device.user_agent.as_ref().unwrap_or(&self.user_agent), "acceptLanguage": locale});
        }
        let mut calls = vec![
            ("Network.setUserAgentOverride", agent),
            (
                "Emulation.setLocaleOverride",
                json!({"locale": device.locale.as_deref().unwrap_or_default()}),
            ),
            (
                "Emulation.setTimezoneOverride",
                json!({"timezoneId": device.timezone.as_deref().unwrap_or_default()}),
            ),
            (
                "Emulation.setTouchEmulationEnabled",
                json!({"enabled": device.touch == Some(true), "maxTouchPoints": 5}),
            ),
            (
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            ),
        ];
        if is_page {
            calls.push(match (device.width.unwrap_or(0), device.height.unwrap_or(0)) {
                (0, 0) => ("Emulation.clearDeviceMetricsOverride", json!({})),
                (width, height) => (
                    "Emulation.setDeviceMetricsOverride",
                    json!({"width": width, "height": height, "deviceScaleFactor": 0, "mobile": false}),
                ),
            });
            calls.push(match device.latitude.zip(device.longitude) {
                Some((latitude, longitude)) => (
                    "Emulation.setGeolocationOverride",
                    json!({"latitude": latitude, "longitude": longitude, "accuracy": 10}),
                ),
                None => ("Emulation.clearGeolocationOverride", json!({})),
            });
        }
        calls
    }

    pub(super) fn emulate_in(&self, session: &Session, device: &Emulate, is_page: bool) {
        for (method, params) in self.emulation_calls(device, is_page) {
            session.send_and_forget(method, params);
        }
    }
}
