//! The short forms of GFP flags, as perf prints them.

use crate::shared::text::shown;

/// These are names without their `GFP_` or `__GFP_`, each with its short form.
const SHORT: &str = "TRANSHUGE=THP TRANSHUGE_LIGHT=THL HIGHUSER_MOVABLE=HUM HIGHUSER=HU USER=U KERNEL_ACCOUNT=KAC \
    KERNEL=K NOFS=NF ATOMIC=A NOIO=NI NOWAIT=NW DMA=D HIGHMEM=HM DMA32=D32 HIGH=H IO=I FS=F NOWARN=NWR \
    RETRY_MAYFAIL=R NOFAIL=NF NORETRY=NR COMP=C ZERO=Z NOMEMALLOC=NMA MEMALLOC=MA HARDWALL=HW THISNODE=TN \
    RECLAIMABLE=RC MOVABLE=M ACCOUNT=AC WRITE=WR RECLAIM=R DIRECT_RECLAIM=DR KSWAPD_RECLAIM=KR";

/// Takes flags as the kernel spells them. One that has no short form only loses its prefix.
pub fn shorten(spelled: &[u8]) -> String {
    let spelled = shown(spelled);
    let short = spelled.split('|').map(|flag| {
        let name = flag.trim_start_matches('_').trim_start_matches("GFP_");
        let known = SHORT.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        if flag == "__GFP_ATOMIC" { "_A" } else { known.unwrap_or(name) }
    });
    short.collect::<Vec<_>>().join("|")
}
