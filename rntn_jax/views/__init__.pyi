from .escaping import escape_spreadsheet_cell as escape_spreadsheet_cell
from .escaping import sanitise_text as sanitise_text
from .pages import render_html as render_html
from .pages import render_summary as render_summary
from .pages import render_summary_iframe as render_summary_iframe
from .pages import render_svg as render_svg
from .summary_table import render_summary_table as render_summary_table
from .terminal import render_terminal as render_terminal
