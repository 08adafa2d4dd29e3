/*
 * Puts the operator's seldom-run code together. Linux maps a program 64 KiB at a time, so code that
 * never runs still counts as memory if its neighbour does.
 *
 * This changes only the order of functions, and a pattern that matches nothing does no harm. A pattern
 * is part of a function's mangled name, or an object file of glibc or ring. Cargo does not notice an
 * edit here: touch src/main.rs, and measure with `ci/bench mappings`.
 */
SECTIONS {
  /* These run often, but their names may hold any of the words below. */
  .text.shared : {
    *(.text.*drop_in_place* .text.*insert_tail* .text.*raw_vec*)

    /* Setting up TLS. */
    *(.text.*Tls12AeadAlgorithm* .text.*ClientSessionMemoryCache*)
    *(.text.*rustls6server7builder* .text.*ServerConfig*builder*)

    /* Writing a log line. */
    *(.text.*tracing_subscriber* .text.*RF?T*fmt..Debug* .text.*LP*fmt..Debug*)
    *(.text.*runtime..client..error*)
  }

  .text.seldom : {
    /* Answering the webhook's requests, and older kinds of TLS. */
    *(.text.*rustls6server* .text.*rustls..server* .text.*rustls*tls12* .text.*ring3rsa*)
    *(.text.*role..Server* .text.*kube_core9admission*)

    /* Parts of TLS that few API servers ask for. */
    *libring*chacha*(.text .text.*)
    *(.text.*rustls6client3ech* .text.*webpki3crl* .text.*webpki..crl*)

    /* Proxies, and running a kubeconfig's exec plugin. */
    *(.text.*connect5proxy* .text.*connect..proxy* .text.*std7process* .text.*3sys7process*)

    /* Each feature that a cluster may not use, with the crates that only it needs. */
    *(.text.*git_sources*)
    *(.text.*access7entries* .text.*access..entries*)
    *(.text.*compliance*)
    *(.text.*kops* .text.*encoding_rs* .text.*miniz_oxide* .text.*flate2* .text.*mailparse*)

    /* Sorting has a copy of these for each type, and few lists are long enough to need them. */
    *(.text.*quicksort* .text.*smallsort* .text.*drift4sort* .text.*heapsort* .text.*median3*)

    /* Help, and errors in flags or in a kubeconfig. */
    *(.text.*clap_builder6output* .text.*clap_builder5error* .text.*annotate_snippets*)

    /* kube needs these only for a kubeconfig with GCP's old auth provider. */
    *(.text.*regex* .text.*aho_corasick* .text.*jsonpath* .text.*pest*)

    /* Putting errors into words. */
    *(.text.*fmt..Debug* .text.*3fmt5Debug*)
    *(.text.*Error*fmt..Display* .text.*jiff..error*fmt..Display*)

    /* Backtraces. */
    *(.text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*backtrace_rs*)
    *libgcc*.a:*(.text)

    /* glibc's locales and number formats. */
    *libc.a:gconv*(.text)
    *libc.a:*locale*(.text)
    *libc.a:*gettext*(.text)
    *libc.a:loadmsgcat*(.text)
    *libc.a:*printf*(.text)
    *libc.a:wfileops*(.text)
    *libc.a:wgenops*(.text)
    *libc.a:strto[dfl]*(.text)

    /* Looking up host names. In a pod, the API server has an IP address. */
    *libc.a:getaddrinfo*(.text)
    *libc.a:ifaddrs*(.text)
    *libc.a:res_*(.text)
    *libc.a:resolv_*(.text)
    *libc.a:ns*(.text)
    *libc.a:dns-*(.text)
    *libc.a:files-*(.text)

    /* String functions for uncommon processors. */
    *libc.a:*-sse2.o(.text .text.*)
    *libc.a:*-sse4_2.o(.text .text.*)
    *libc.a:*-rtm.o(.text .text.*)
  }
} INSERT AFTER .text;
