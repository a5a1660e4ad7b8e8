//! `gale nimbus`, with Storm's Thrift API beside it if that is on.

use std::sync::Arc;

use gale_cluster::Client;
use gale_control::thrift::{self, Submission};
use gale_flux::Conf;

use crate::settings::Settings;
use crate::topology::TopologyArgs;

pub(crate) fn run(mut conf: Conf) -> anyhow::Result<()> {
    let settings = Settings::new(&conf, None, true)?;
    // All else is for a topology to say.
    conf.retain(|key, _| gale_cluster::Settings::is_of_installation(key));
    let submit = move |Submission { flux, owner, is_active }: Submission| {
        let loaded = TopologyArgs::of_file(flux.to_owned()).load(conf.clone(), Default::default(), true)?;
        super::submit::leave_running(loaded, Vec::new(), owner.to_owned(), is_active).map(drop)
    };
    if settings.control.thrift_port.is_some() {
        let client = Client::for_daemon(&settings.cluster)?;
        thrift::start(&settings.control, Arc::new(client), Box::new(submit), settings.shown())?;
    }
    gale_cluster::nimbus::run(settings.cluster)
}
