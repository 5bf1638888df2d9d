"""A price list, on the official Python SDK."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("prices")
PRICES = {"tea": 350, "cake": 425, "soup": 600}


@server.tool()
def average_price(items: list[str]) -> str:
    """The average price of the items that are on the list, in cents."""
    prices = [PRICES[item] for item in items if item in PRICES]
    if not prices:
        return "None of these is on the list."
    return str(sum(prices) // len(prices))


server.run()
