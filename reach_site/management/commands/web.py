from django.utils.translation import gettext as _

from reach_site.management.commands import serve


class Command(serve.Command):
    help = _("Run the web server alone. Something else must run `reach worker`.")
    with_worker = False
