//! What the MCP tap carries.
