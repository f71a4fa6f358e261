"""Each verb once, typed and with its permission. The CLI, chat, the cronjob tool and HTTP all call these."""
