//! The desk's records. All of them are made up.

use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct Order {
    pub id: &'static str,
    pub warehouse: &'static str,
    pub customer: &'static str,
    pub status: &'static str,
    pub total_eur: f64,
    pub refunded_eur: f64,
    pub incident: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub texts_sent: Vec<String>,
    #[serde(skip)]
    pub tracking: Option<&'static str>,
}

/// Each code with its city.
pub const WAREHOUSES: [(&str, &str); 3] = [
    ("MAD-01", "Madrid"),
    ("BCN-02", "Barcelona"),
    ("VLC-01", "Valencia"),
];

#[rustfmt::skip]
pub fn orders() -> Vec<Order> {
    let order = |id, warehouse, customer, status, total_eur, incident, tracking| Order {
        id, warehouse, customer, status, total_eur, refunded_eur: 0.0, incident, tracking,
        texts_sent: Vec::new(),
    };
    vec![
        order("PED-2026-004781", "MAD-01", "C-104", "delivered", 42.5, None, Some("TRK-55102")),
        order("PED-2026-004788", "MAD-01", "C-221", "shipped", 129.0, None, Some("TRK-55147")),
        order("PED-2026-004790", "VLC-01", "C-104", "pending", 18.9, None, None),
        order("PED-2026-004797", "BCN-02", "C-317", "delivered", 240.0, Some("arrived damaged"), Some("TRK-55190")),
        order("PED-2026-004801", "VLC-01", "C-221", "shipped", 64.0, None, Some("TRK-55203")),
        order("PED-2026-004805", "BCN-02", "C-412", "shipped", 87.2, Some("lost in transit"), Some("TRK-55218")),
        order("PED-2026-004812", "MAD-01", "C-317", "delivered", 35.0, Some("wrong size"), Some("TRK-55260")),
        order("PED-2026-004816", "VLC-01", "C-412", "pending", 310.0, None, None),
    ]
}

/// Each topic with its text. The last words of a long one test whether a model reads to the end.
pub const POLICIES: [(&str, &str); 2] = [
    (
        "returns",
        "Goods may come back unused and in their own packaging. We pay the postage when the fault \
         is ours, and the customer pays it otherwise. Made-to-order goods and opened hygiene \
         products cannot come back. The money goes to the card that paid, once the warehouse has \
         checked the goods. A customer has 45 days from delivery to start a return.",
    ),
    (
        "shipping",
        "Orders leave within 2 working days. Shipping is free from 50 EUR.",
    ),
];
