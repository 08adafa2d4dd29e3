//! Installing and upgrading the chart as other people's tools and clusters do.
