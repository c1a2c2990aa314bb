echo {{home}}
